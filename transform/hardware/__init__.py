"""What is known of cards: the tables, MIG profiles and the layout solver."""
