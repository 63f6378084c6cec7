"""A team's server reflects on what its members upload."""

import pytest

from hardwon import Settings
from tests.chat_server import chat_server
from tests.learn.reflection.conversations import CHANGELOG, note, notes, turn
from tests.team import ENGINES, serving
from tests.uploading import eventually, finished, send


@pytest.mark.parametrize("engine", ENGINES)
def test_one_member_s_conversation_gives_the_others_a_note(engine, request, tmp_path):
    url = request.getfixturevalue("database_url") if engine == "postgresql" else ""
    with chat_server(notes(note())) as chat:
        settings = Settings(embedding_model="none", llm_base_url=chat.url, llm_model="large")
        with serving(tmp_path, url, settings=settings) as team:
            ann = team.client()
            finished(ann, send(ann, [turn("Fix the rounding"), turn(CHANGELOG, minute=1)]))
            eventually(lambda: not team.memory().lessons.waiting())
            bob = team.memory("bob")
            [item] = bob.recall("Fix the tax").items
            assert item.content == note()["text"]
    assert len(chat.prompts) == 1
