"""A document agent whose search finds only the first hop of a question, until it has the experience of a like one.

The earlier run is scripted, and its searches are real. The places are made up.
"""

import json
import re
import tempfile

from hardwon import Memory, Run, Step, with_experience

LIBRARY = {
    "doc/observatory": "Highfield Observatory\nThe Highfield Observatory stands above the town of Eastmere.",
    "doc/eastmere": "Eastmere\nEastmere lies on the Lenn. It was founded in 1204.",
    "doc/telescopes": "Telescopes\nAn observatory houses one or more telescopes.",
    "doc/westmere": "Westmere\nWestmere lies on the Orla. It was founded in 1388.",
}


def search(query: str) -> list[dict[str, str]]:
    """By the names in the query."""
    names = re.findall(r"\b[A-Z]\w{5,}", query)
    return [fetch(key) for key, text in LIBRARY.items() if any(name.lower() in text.lower() for name in names)]


def fetch(key: str) -> dict[str, str]:
    return {"id": key, "text": LIBRARY[key]}


def earlier_run() -> Run:
    queries = "Highfield Observatory", "Eastmere"
    return Run(
        task="Which river runs through the town below the Highfield Observatory?",
        steps=[Step(tool="search", arguments={"q": query}, observation=json.dumps(search(query))) for query in queries],
        answer="The Lenn [doc/observatory] [doc/eastmere].",
        outcome="success",
    )


def main() -> None:
    question = "How old is the town below the Highfield Observatory?"
    print(f"Question: {question}")
    print(f"Search alone finds {[document['id'] for document in search(question)]}\n")

    with tempfile.TemporaryDirectory() as home, Memory.open(home, project="gazetteer") as memory:
        memory.learn(earlier_run())
        refined = with_experience(search, memory, id_of=lambda document: document["id"], load=fetch, versions=LIBRARY)
        documents = refined(question)
        print(f"With experience it finds {[document['id'] for document in documents]}\n\n{documents.text}")


if __name__ == "__main__":
    main()
