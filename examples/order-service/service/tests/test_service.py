import unittest

from orders.service import Line, OrderService
from orders.state_machine import StateMachineError
from orders.status import OrderStatus


class ServiceTest(unittest.TestCase):
    def setUp(self):
        self.service = OrderService()
        self.order = self.service.place([Line("mug", 900)])

    def test_a_paid_order_reaches_the_door(self):
        self.service.move(self.order, OrderStatus.PAID, OrderStatus.SHIPPED, OrderStatus.DELIVERED)
        self.assertIs(self.order.status, OrderStatus.DELIVERED)

    def test_an_unpaid_order_does_not_ship(self):
        with self.assertRaises(StateMachineError):
            self.service.move(self.order, OrderStatus.SHIPPED)
