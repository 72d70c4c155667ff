"""Trains an agent: `python train.py level=fill_pallet reward=dense`."""

from factoriax.agents.run.cli import main

if __name__ == "__main__":
    main()
