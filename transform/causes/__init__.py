"""`why`: detection, evidence, facts and the rules that name a cause."""
