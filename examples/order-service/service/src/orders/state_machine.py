from orders.status import OrderStatus

ALLOWED_TRANSITIONS = {
    OrderStatus.PENDING: {OrderStatus.PAID, OrderStatus.CANCELLED},
    OrderStatus.PAID: {OrderStatus.SHIPPED, OrderStatus.CANCELLED},
    OrderStatus.SHIPPED: {OrderStatus.DELIVERED},
    OrderStatus.DELIVERED: set(),
    OrderStatus.CANCELLED: set(),
}


class StateMachineError(Exception):
    pass


class StateMachine:
    def __init__(self, transitions):
        # Better to fail at start-up than to strand an order in production.
        for status in OrderStatus:
            if status not in transitions:
                raise StateMachineError(f"no transitions declared for {status}")
        self._transitions = transitions

    def check(self, current, wanted):
        if wanted not in self._transitions[current]:
            raise StateMachineError(f"an order cannot go from {current.value} to {wanted.value}")
