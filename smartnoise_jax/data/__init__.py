"""From files and services to tables, features and labels."""
