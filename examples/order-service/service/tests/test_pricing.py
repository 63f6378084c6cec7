import unittest

from orders.pricing import total_cents
from orders.service import Line


class PricingTest(unittest.TestCase):
    def test_lines_add_up(self):
        self.assertEqual(total_cents([Line("mug", 900, 2), Line("tea", 450)]), 2250)

    def test_a_discount_comes_off_the_total(self):
        self.assertEqual(total_cents([Line("mug", 900)], discount_percent=10), 810)
