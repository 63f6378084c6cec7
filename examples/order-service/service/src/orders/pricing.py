def total_cents(lines, discount_percent=0):
    subtotal = sum(line.unit_cents * line.quantity for line in lines)
    return subtotal * (100 - discount_percent) // 100
