"""The span-ranking head for coreference."""
