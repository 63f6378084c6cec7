from dataclasses import dataclass

from orders.pricing import total_cents
from orders.state_machine import ALLOWED_TRANSITIONS, StateMachine
from orders.status import OrderStatus


@dataclass(frozen=True)
class Line:
    sku: str
    unit_cents: int
    quantity: int = 1


@dataclass
class Order:
    lines: list[Line]
    total_cents: int
    status: OrderStatus = OrderStatus.PENDING


class OrderService:
    def __init__(self):
        self._machine = StateMachine(ALLOWED_TRANSITIONS)

    def place(self, lines, discount_percent=0):
        return Order(lines, total_cents(lines, discount_percent))

    def move(self, order, *statuses):
        for status in statuses:
            self._machine.check(order.status, status)
            order.status = status
