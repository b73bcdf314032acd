"""Recording, and the stand-ins of replays and drills."""
