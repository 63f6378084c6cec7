import pytest

from hardwon.signals.sql_parsing import read_query


def joins(text):
    return [f"{left} = {right}" for left, right in read_query(text).joins]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT r.name FROM orders o JOIN regions AS r ON r.id = o.region_id",
        "select * from Orders, Regions where orders.Region_id = regions.id and total > 5",
        "SELECT * FROM `orders` o LEFT JOIN `regions` r ON o.`region_id` = r.`id`",
        "SELECT TOP 3 * FROM [orders] o JOIN [regions] r ON o.region_id = r.id",
        '-- Revenue\nSELECT total::int FROM "orders" o JOIN regions r ON o.region_id = r.id;',
        "WITH sold AS (SELECT * FROM orders o JOIN regions r ON o.region_id = r.id) SELECT * FROM sold",
        "SELECT * FROM regions r WHERE EXISTS (SELECT 1 FROM orders o WHERE o.region_id = r.id)",
        "UPDATE orders SET total = 0 FROM regions WHERE regions.id = orders.region_id",
        "DELETE FROM orders USING regions WHERE regions.id = orders.region_id",
        ".headers on\nBEGIN; SELECT * FROM orders o JOIN regions r ON o.region_id = r.id; COMMIT",
    ],
)
def test_tables_and_their_join_are_read(text):
    assert set(read_query(text).tables) == {"orders", "regions"}
    assert joins(text) == ["orders.region_id = regions.id"]


def test_a_join_may_name_its_column_once():
    assert joins("SELECT * FROM shop.orders JOIN shop.items USING (order_id)") == [
        "shop.items.order_id = shop.orders.order_id"
    ]


def test_an_alias_holds_only_in_its_own_query():
    text = "SELECT t.a FROM one t JOIN two u ON t.a = u.a UNION SELECT t.b FROM three t JOIN four u ON t.b = u.b"
    assert joins(text) == ["one.a = two.a", "four.b = three.b"]


def test_columns_are_kept_and_values_are_not():
    query = read_query("""SELECT total FROM orders WHERE city = 'Lyon' OR city = "Nice" """)
    assert query.tables == {"orders": ["total", "city"]}


def test_an_insert_uses_both_its_tables():
    assert set(read_query("INSERT INTO archive (id) SELECT id FROM orders").tables) == {"archive", "orders"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "SELECT 1",
        "SELECT name FROM sqlite_master",
        "SELECT * FROM information_schema.columns",
        "SELECT * FROM generate_series(1, 3)",
        "Select the cheapest flight from Boston to the coast, please",
        "SELECT * FROM (" * 400,
    ],
)
def test_what_uses_no_table_gives_none(text):
    assert not read_query(text).tables
