"""How waiting, planning and lack of progress are put, in English."""

from offrail.language.tables.loops import LoopWording

LOOPS = LoopWording()
