"""What keeps a step's state stored, in order and bounded."""
