"""The verdict on a table of forecasts that were made anywhere, alone or beside a run."""
