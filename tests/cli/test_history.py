from tests.repository import Repository


def test_a_new_user_learns_from_git_history(hardwon, tmp_path):
    repository = Repository(tmp_path / "shop")
    for number, status in enumerate(("shipped", "cancelled")):
        code = f"def is_{status}(order):\n    return order.status == {number}\n"
        repository.commit(f"Add the {status} order status", {"status.py": code, "machine.py": f"STATES = {number}\n"})
    repository.commit("Write a welcome mail", {"mail.py": "GREETING = 'Hello'\n"})

    assert hardwon("learn", "--git", "--json", cwd=repository.root).json["written"] == {"artifact": 3, "pair": 1}
    again = hardwon("learn", "--git", repository.root, "--json").json
    assert (again["runs_read"], again["runs_new"], again["written"]) == (3, 0, {})

    items = hardwon("recall", "Add a returned order status", "--json", cwd=repository.root).json["items"]
    assert {(*item["artifacts"], item["freshness"]) for item in items} == {
        ("status.py", "fresh"),
        ("machine.py", "fresh"),
        ("machine.py", "status.py", "unchecked"),
    }


def test_a_folder_without_history_is_explained(hardwon, tmp_path):
    assert "not in a git repository" in hardwon("learn", "--git", cwd=tmp_path, status=1).stderr
    assert "no such folder" in hardwon("learn", "--git", tmp_path / "gone", status=1).stderr
