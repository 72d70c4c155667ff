"""The tools around the game and the trainer: commands, the editor, reports and datasets."""
