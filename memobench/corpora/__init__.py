"""Documents, chats and questions: loaded from a public data set or your own files, or generated."""

from .behaviours.scripts import scenarios
from .behaviours.steps import Scenarios
from .chat_loading import conversations, sample_conversations
from .chats import Conversations
from .corpus import Corpus, Query
from .embeddings import embed
from .generated import synthetic
from .loading import load, sample
from .questions import generate_questions

__all__ = [
    "Conversations",
    "Corpus",
    "Query",
    "Scenarios",
    "conversations",
    "embed",
    "generate_questions",
    "load",
    "sample",
    "sample_conversations",
    "scenarios",
    "synthetic",
]
