"""Learn which long passages a context's requests share, and take them out.

A template or system prompt would otherwise make every request look alike, or fill the model's
window before the request begins. Passages are found as runs of shingles, so they may stand
anywhere in the text, and dates or ids inside them may vary.
"""

from itertools import compress, groupby
from zlib import crc32

from msgspec import Struct, field

from openworld.operators.text.words import ASCII_WORD, COMMON_WORDS, CUT, DIGIT, WORD
from openworld.schemas.base import digest

SHINGLE = 4  # words. Shorter ones recur by chance
MIN_WORDS = 25  # to remove at all. Less than this is a turn of phrase, and the model copes with it
MIN_REQUESTS = 3  # distinct ones that share a passage. Two may be a request and its retry
MIN_LEFT = 2  # words. With fewer left, the shared passage was the request
MAX_SHINGLES = 20_000
MAX_REQUESTS = 1_000
HEAD, TAIL = 24_000, 6_000  # characters read of a longer text, which bounds the work per outcome


class Boilerplate(Struct, forbid_unknown_fields=True):
    counts: dict[int, int] = field(default_factory=dict)  # shingle: distinct requests that held it
    requests: bytes = b""  # the digests of the latest that were counted, 8 bytes each

    @staticmethod
    def may_strip(text: str) -> bool:
        words = MIN_WORDS + MIN_LEFT
        word, shortest = (ASCII_WORD, 2 * words - 1) if text.isascii() else (WORD, words)
        return len(text) >= shortest and len(word.findall(text, 0, HEAD + TAIL + 1)) >= words

    def strip(self, text: str, *, learn: bool = True) -> str:
        """Learn from `text`, and return what sets it apart."""
        if len(text) > HEAD + TAIL:
            text = f"{text[:HEAD]} {text[-TAIL:]}"
        if not self.may_strip(text):
            return text

        matches = list(WORD.finditer(text))
        words = ["0" if DIGIT.search(match[0]) else match[0].casefold() for match in matches]
        shingles = [crc32(" ".join(words[n : n + SHINGLE]).encode()) for n in range(len(words) - SHINGLE + 1)]
        if learn and (request := digest(" ".join(words)).to_bytes(8, "little")) not in self.requests:
            self.requests = (self.requests + request)[-8 * MAX_REQUESTS :]
            self._learn(shingles)

        shared = self._shared_words(shingles)
        if not MIN_WORDS <= sum(shared) <= len(words) - MIN_LEFT:
            return text
        if COMMON_WORDS.issuperset(compress(words, (not is_shared for is_shared in shared))):
            return text  # one long request, with another greeting
        runs = (
            list(run) for is_shared, run in groupby(range(len(words)), shared.__getitem__) if not is_shared
        )
        return CUT.join(text[matches[run[0]].start() : matches[run[-1]].end()] for run in runs)

    def _learn(self, shingles: list[int]) -> None:
        if len(self.counts) > MAX_SHINGLES:  # halving drops the one-offs, and lets old templates fade
            self.counts = {shingle: count // 2 for shingle, count in self.counts.items() if count > 1}
        for shingle in dict.fromkeys(shingles):
            self.counts[shingle] = self.counts.get(shingle, 0) + 1

    def _shared_words(self, shingles: list[int]) -> list[bool]:
        counts = [self.counts.get(shingle, 0) for shingle in shingles]
        # A popular request recurs too, but far less often than the template around it.
        enough = max(MIN_REQUESTS, max(counts) * 2 / 3)
        shared = [False] * (len(shingles) + SHINGLE - 1)
        for start, count in enumerate(counts):
            if count >= enough:
                shared[start : start + SHINGLE] = [True] * SHINGLE
        return shared
