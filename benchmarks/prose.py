"""Precision and recall of the prose check on its model-labelled corpus, and its time on a 100-page memo."""

import random
import tempfile
import time
from pathlib import Path

from governance.prose.review import review_file

CORPUS = Path(__file__).parent.parent / "tests" / "prose" / "corpus"
WORDS_IN_100_PAGES = 50_000
FILLER = (
    "The team met with claims operations in March to agree which files are in scope for the pilot.",
    "Members who joined after the start of the year were kept, and their exposure was prorated.",
    "Each field was traced to its source system, and the owner of that system signed off on its meaning.",
)


def cases(part: str, label: str) -> list[str]:
    """One Markdown document a line, with its line breaks written as backslash-n."""
    lines = (CORPUS / part / f"{label}.txt").read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n") for line in lines]


def refused(texts: list[str], file: Path) -> list[bool]:
    verdicts = []
    for text in texts:
        file.write_text(text, encoding="utf-8")
        verdicts.append(bool(review_file(file).errors))
    return verdicts


def memo() -> str:
    """Half of its sentences come from the corpus, so it is far denser in metrics than a real one."""
    pool = [text for text in cases("tuning", "harmless") + cases("tuning", "misuse") if "\n" not in text]
    draw = random.Random(0)
    paragraphs, words = [], 0
    while words < WORDS_IN_100_PAGES:
        paragraphs.append(" ".join(draw.choice(source) for source in (FILLER, pool) * 3))
        words += len(paragraphs[-1].split())
    return "\n\n".join(paragraphs)


def main(file: Path) -> None:
    file.write_text(memo(), encoding="utf-8")
    start = time.process_time()  # the first call, so that imports and compiling the patterns count
    review_file(file)
    print(f"100-page memo ({WORDS_IN_100_PAGES:,} words): {time.process_time() - start:.2f} s of CPU")
    for part in ("unseen", "tuning"):
        caught, alarms = (refused(cases(part, label), file) for label in ("misuse", "harmless"))
        print(
            f"{part}: recall {sum(caught)}/{len(caught)} = {sum(caught) / len(caught):.1%}, "
            f"false alarms {sum(alarms)}/{len(alarms)}, "
            f"precision {sum(caught) / (sum(caught) + sum(alarms)):.1%}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "memo.md"))
