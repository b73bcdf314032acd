"""What offrail needs to know of a language, one table for each topic."""
