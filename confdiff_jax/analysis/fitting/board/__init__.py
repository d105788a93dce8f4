"""A leaderboard: a ranking of systems, from answers about their outputs. Start at `board.Board`."""
