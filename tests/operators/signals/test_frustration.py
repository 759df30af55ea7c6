import pytest

from openworld.operators.signals.conversation import shows_frustration
from openworld.schemas.outcome import Role, Turn

ASK = "Please move my booking to Friday"


def conversation(*said):
    return [turn for text in said for turn in (Turn(Role.USER, text), Turn(Role.ASSISTANT, "Here you are."))]


@pytest.mark.parametrize(
    ("said", "frustrated"),
    [
        ((ASK, ASK), True),
        ((ASK, ASK, "Thanks, but that is still Thursday"), True),
        ((ASK, ASK, "Thanks for nothing"), True),
        ((ASK, ASK, "Never mind. Bye."), True),
        ((f"{ASK}, thanks", f"{ASK}, thanks"), True),
        ((ASK, "This is useless", "Thanks"), True),
        ((ASK, ASK, "Perfect, thank you. I will be there at nine."), False),
        (("Find me a dentist", "Please search someone else", "Please search someone else"), False),
        (("Can you suggest another restaurant?",) * 3, False),
    ],
)
def test_asking_again_is_frustration_unless_it_asks_for_more_or_ends_well(said, frustrated):
    assert shows_frustration(conversation(*said)) is frustrated
