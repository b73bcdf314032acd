"""All wording: what each topic needs of a language, and the languages that supply it."""
