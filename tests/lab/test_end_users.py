from statistics import mean

from hardwon import Memory, Run, Settings
from hardwon.lab.retrieval_set import RetrievalSet

USERS = 20
# Without end users it is 0.933, and by search alone 0.574.
LEAST_RECALL = 0.903


def test_twenty_end_users_get_the_retrieval_that_one_team_does(shared, model):
    tasks, recalls = RetrievalSet.read(shared / "eval" / "tables-beaver"), []
    with Memory.open(project="lab", settings=Settings(embedding_model=model)) as memory:
        for user in range(USERS):
            runs = [
                Run(task=task.question, used={table: tasks.texts[table] for table in task.gold}, outcome="success")
                for task in tasks.past[user::USERS]
            ]
            memory.learn(runs, end_user=str(user))
        for place, task in enumerate(tasks.test):
            hits = memory.refine(task.question, tasks.results[task.id], limit=10, end_user=str(place % USERS))
            recalls.append(len({hit.artifact for hit in hits} & {*task.gold}) / len(task.gold))
    assert mean(recalls) >= LEAST_RECALL
