from tests.sql_runs import JOIN, answered

ASKED = "What is the revenue by region for Zanzibar Traders?"


def test_a_question_reaches_the_replica_of_its_application_and_no_other(company, tmp_path_factory):
    query = f"SELECT r.name, SUM(o.total) {JOIN} WHERE o.customer = 'Zanzibar Traders' GROUP BY r.name"
    with company.laptop("app", is_application=True).open() as memory:
        memory.learn(answered(ASKED, query), end_user="ann")
        text = memory.recall("What is the revenue by region for Globex?", end_user="bob").text
        assert "o.customer = ?" in text and "Zanzibar" not in text
        assert ASKED in memory.recall("What is the revenue by region for Globex?", end_user="ann").text
    laptop = company.laptop("kim", role="admin")
    with laptop.open() as memory:
        assert "orders.region_id" in memory.recall(artifacts=["orders"]).text
    assert not [path for path in laptop.home.rglob("*") if path.is_file() and b"anzibar" in path.read_bytes()]
