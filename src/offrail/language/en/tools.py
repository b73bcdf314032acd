"""What the name of a tool says of it, in English."""

from offrail.language.tables.tools import ToolWording

TOOLS = ToolWording()
