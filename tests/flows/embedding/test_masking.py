import pytest
from hypothesis import given
from hypothesis import strategies as st

from openworld.flows.embedding.masking import mask


@pytest.mark.parametrize(
    ("request_with", "values"),
    [
        (
            "Where is order {}?",
            ["7", "404", "88213", "ORD-2291", "A7K2M9Q", "cus_9s6XKzkNRiz8i3", "1,204.50"],
        ),
        ("Where is order #{}?", ["7", "88213"]),
        ("订单{}在哪里", ["7", "88213", "AB-1234"]),
        (
            "Revert {} now",
            ["3f2a9c1", "1234567", "abcdef1", "deadbeefcafe", "d41d8cd98f00b204e9800998ecf8427e"],
        ),
        ("Job {} hangs", ["550e8400-e29b-41d4-a716-446655440000", "6BA7B810-9DAD-11D1-80B4-00C04FD430C8"]),
        ("Ticket {} is stuck", ["OPS-7", "OPS-1234", "INC0012345"]),
        ("Cannot reach {}.", ["10.0.0.1", "192.168.12.254:8080", "db-12.internal", "web-7f9c6d-x2x9k"]),
        ("Upgrade to {}", ["v1.2", "3.11.7", "v10.4.1-rc2"]),
        ("Call {} today", ["555-0100", "(555) 555-0100", "020 7946 0958", "4111 1111 1111 1111"]),
        ("Report for {}.", ["2026-03-14", "3/14/2026", "14.03.2026", "March 14, 2026", "1st of May"]),
        ("It broke at {} today", ["2026-03-14T09:30:00Z", "2025-01-02 23:59:59.123+01:00"]),
        ("Meet at {} please", ["9:30", "17:05:33", "4pm", "11:15 AM"]),
        ("Invite {}.", ["a@example.com", "first.last+tag@mail.example.org"]),
        ("Fetch ({}), thanks", ["https://example.com/a?b=1&c=2", "www.example.org", "s3://bucket/key.csv"]),
        ("Open {}.", ["/var/log/app.log", "~/notes/a", r"C:\Users\ann\a.txt", "src/main.py", "/etc/hosts"]),
        ("Open {}", ["report_2291.pdf", "scan-0042.pdf"]),
        ("Install {}", ["python", "python3.11", "python-3.12.1"]),
        ("Took {}", ["350ms", "12 ms"]),
    ],
)
def test_what_varies_does_not_split_a_request(request_with, values):
    masked = {value: mask(request_with.format(value)) for value in values}
    assert len(set(masked.values())) == 1, masked


@pytest.mark.parametrize(
    "text",
    [
        "What's my balance?",
        "Roll over my 401k and my 403(b), then my 401(k)",
        "Send my W-2 and 1099 forms",
        "Copy it from S3 to EC2 on k8s with OAuth2 and 2FA",
        "Convert utf-8 to base64, hash with sha256 on x86_64 over IPv6",
        "The upload fails with 401",
        "HTTP 429 from the API, then a 503 error",
        "status code: 500",
        "exit code 137",
        "checkout -> 502, then we keep getting 429s",
        "error ORA-00942",
        "Fix the CI/CD and/or the read/write/delete rights",
        "May I march on? e.g. node.js, C++ and @mentions",
        "Réservez une salle, 会議室を予約",
    ],
)
def test_meaning_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "unit", ["a", "1", "a.", "a/", "a-", "a@", "1,", "1 ", "/", "a://", "www.", "1:", "é"]
)
def test_a_long_repetitive_text_is_masked_without_backtracking(unit):
    # A quadratic pattern would need hours for this.
    assert mask(unit * (100_000 // len(unit)) + " order 42").endswith("order 1")


@given(st.lists(st.sampled_from([*"a1 ./\\@:-é中", "2026", "www", "may ", "http"])).map("".join))
def test_masking_leaves_something_of_any_text(text):
    assert bool(mask(text)) == bool(text.strip())
