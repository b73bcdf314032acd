"""What all roles of a server share."""
