"""What a run keeps on the disk, and reading it back: folders, checkpoints and migrations."""
