from statistics import mean

from hardwon import Memory, Run, Settings
from hardwon.lab.retrieval_set import RetrievalSet

USERS = 20


def test_twenty_end_users_get_the_retrieval_that_one_team_does(shared, model, tmp_path):
    tasks = RetrievalSet.read(shared / "eval" / "tables-beaver")

    def recall_at_ten(folder, users):
        with Memory.open(tmp_path / folder, project="lab", settings=Settings(embedding_model=model)) as memory:
            for place, user in enumerate(users):
                past = tasks.past[place :: len(users)]
                used = ({table: tasks.texts[table] for table in task.gold} for task in past)
                runs = (
                    Run(task=task.question, used=own, outcome="success") for task, own in zip(past, used, strict=True)
                )
                memory.learn(runs, end_user=user)
            for place, task in enumerate(tasks.test):
                hits = memory.refine(
                    task.question, tasks.results[task.id], limit=10, end_user=users[place % len(users)]
                )
                yield len({hit.artifact for hit in hits} & {*task.gold}) / len(task.gold)

    together = mean(recall_at_ten("team", [None]))
    assert together > 0.9
    assert mean(recall_at_ten("service", [f"user-{number}" for number in range(USERS)])) == together
