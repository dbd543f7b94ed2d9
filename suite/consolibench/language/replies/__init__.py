"""Has the model reply to problems, by generating text or by choosing an option."""
