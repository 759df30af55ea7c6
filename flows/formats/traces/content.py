"""The text in a message's content, and what a person typed of it."""

import re
from collections.abc import Iterable

from openworld.flows.formats.runs import arguments_text
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of

WITHHELD = "__REDACTED__"  # what OpenInference records when it is told to hide inputs or outputs
# What tools record in place of a whole text that they were told to hide, or could not keep.
_PLACEHOLDER = re.compile(
    r"redacted-by-[\w-]+|\*{3,}|[<\[_*]*(?:redacted|masked)[>\]_*]*"
    r"|[<\[](?:fully )?(?:redacted|masked|scrubbed|filtered|elided|hidden|truncated|not serializable)"
    r"\b[^>\]]*[>\]]",
    re.IGNORECASE,
)
_MEDIA = re.compile(r" ?@@@langfuseMedia:[^@\s]*@@@")  # stands for an image or a sound
_TEXTS = (None, "text", "input_text", "output_text")
_PART_TYPE = re.compile(
    r"(?:\w+_)?(?:text|image(?:_url)?|audio|document|file|thinking)|.*(?:tool|function).*"
)
_UNTYPED_PARTS = {"text", "toolUse", "toolResult", "image", "document", "functionCall", "functionResponse"}
_OPENS_UNTYPED = tuple(f"[{{{quote}{key}" for key in (*_UNTYPED_PARTS, "thought") for quote in "\"'")
# What a harness adds to the person's turn.
_HARNESS_TAG = re.compile(
    r"<(system[-_]reminder|(?:local-)?command-[a-z]+|bash-(?:input|stdout|stderr)|ide_[a-z_]+|task-notification"
    r"|user-prompt-submit-hook|environment_(?:context|details)|user_instructions|turn_aborted|session_context)>"
)
_HARNESS_NOTE = re.compile(
    r"Caveat: The messages below were generated|\[Request interrupted by user"
    r"|This session is being continued from a previous|# AGENTS\.md instructions for"
)
_ARGUMENT_WORDS = 3  # a command's arguments with fewer are a setting, as in "/model small", and no request
# What stands before and after the task in the prompts of SWE-agent, mini-swe-agent, OpenHands and Terminus.
_TEMPLATES = (
    ("NEW TASK DESCRIPTION ---------------------\n", "--------------------- END OF NEW TASK"),
    ("<pr_description>\nConsider the following PR description:", "</pr_description>"),
    ("<pr_description>", "</pr_description>"),
    ("<issue_description>", "</issue_description>"),
    ("\nISSUE:\n", "\nINSTRUCTIONS:\n"),
    ("We're currently solving the following CTF challenge.", "\nINSTRUCTIONS:\n"),
    ("Please solve this issue:", "You can execute bash commands"),
    ("\nTask Description:\n", "\nCurrent terminal state:"),
)


def parts_of(content: object) -> list[Fields]:
    if isinstance(content, str):
        return _encoded_parts(content) or [{"text": content}]
    return [
        fields_of(item.get("message_content")) or item if isinstance(item, dict) else {"text": item}
        for item in (content if isinstance(content, list) else [content])
    ]


def _encoded_parts(text: str) -> list[Fields]:
    """A span's attribute holds parts as JSON. Other JSON, such as a tool's rows, is text."""
    if not (text.startswith("[{") and ("type" in text or text.startswith(_OPENS_UNTYPED))):
        return []
    parts = objects_of(text)
    return parts if all(map(_is_part, parts)) else []


def _is_part(part: Fields) -> bool:
    keys = part.keys() - {"thought", "thoughtSignature"}
    is_untyped = len(keys) == 1 and keys < _UNTYPED_PARTS
    return is_untyped or bool(_PART_TYPE.fullmatch(name_of(part, "type") or ""))


def text_of(content: object) -> str:
    if isinstance(content, str) and not content.startswith("[{"):
        return content.strip()
    return joined_text(parts_of(content))


def joined_text(parts: Iterable[Fields]) -> str:
    return "\n".join(filter(None, map(_part_text, parts))).strip()


def _part_text(part: Fields) -> str | None:
    if part.get("type") not in _TEXTS or part.get("thought"):
        return None
    if "citationsContent" in part:  # Bedrock's, like `guardContent` and `json`
        return text_of(fields_of(part, "citationsContent").get("content"))
    if "guardContent" in part:
        part = fields_of(part, "guardContent", "text")
    text = first(part, "text", "content")
    return text if isinstance(text, str) else arguments_text(part.get("json"))


def without_placeholders(text: str | None) -> str | None:
    """Return what a person or an agent wrote, or None if a tool's placeholders are all that there is."""
    text = (_MEDIA.sub("", text) if text and "@@@" in text else text or "").strip()
    return text if text and not all(map(_PLACEHOLDER.fullmatch, text.split("\n"))) else None


def typed_text(text: str) -> str:
    """Return what the person typed. Other tags may be part of it, as in a question on HTML."""
    kept, start = [], 0
    while opened := _HARNESS_TAG.search(text, start):
        kept.append(text[start : opened.start()])
        end = text.find(f"</{opened[1]}>", opened.end())
        if opened[1] == "command-args" and end > 0:
            kept.append(text[opened.end() : end])
        start = len(text) if end < 0 else end + len(opened[0]) + 1
    typed = "".join([*kept, text[start:]]).strip()
    is_setting = "<command-name>" in text and len(typed.split()) < _ARGUMENT_WORDS
    is_command = (is_setting or "<local-command" in text) and not text[start:].strip()
    return "" if is_command or _HARNESS_NOTE.match(typed) else typed


def task_in(content: object) -> str:
    """Return the task without the harness's template, which would make all tasks look alike."""
    text = text_of(content)
    for before, after in _TEMPLATES:
        task, found, _ = text.partition(before)[2].partition(after)
        text = task.strip() if found and task.strip() else text
    return text
