"""An OpenAI-compatible server on loopback, through which a system in another process reaches its models."""

from .server import connect

__all__ = ["connect"]
