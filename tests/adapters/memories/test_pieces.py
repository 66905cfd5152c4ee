from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from memobench.adapters.memories.pieces import pieces, turn_memories
from memobench.protocols import Chat, Turn
from memobench.turns import turn_text


@given(st.lists(st.text("ab .\n。茶🍵", max_size=300), max_size=6), st.integers(80, 400))
def test_pieces_fit_and_lose_nothing_but_blanks(texts, most_bytes):
    chat = Chat(
        "c", datetime(2023, 5, 8), [Turn(str(place), "Ann", "user", text) for place, text in enumerate(texts)]
    )
    found = list(pieces(chat, most_bytes))
    for piece in found:
        assert 0 < len("\n".join(turn_text(turn, chat.time) for turn in piece).encode()) <= most_bytes
    for turn in chat.turns:
        parts = [part.text for piece in found for part in piece if part.id == turn.id]
        assert "".join("".join(parts).split()) == "".join(turn.text.split())


def test_each_part_of_a_long_turn_has_its_date_speaker_and_id():
    text = "".join(f"Step {number} is done. " for number in range(1500))
    memories = turn_memories(Chat("c", datetime(2023, 5, 8), [Turn("t", "Ann", "user", text)]))
    assert [(each.text[:29], each.text[-6:], each.sources) for each in memories] == [
        ("[Monday 8 May 2023] Ann: Step", "done. ", ("t",))
    ] * 2
