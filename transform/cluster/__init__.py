"""What a scheduler sees, as structs, and how rows become those and back."""
