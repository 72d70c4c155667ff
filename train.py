"""Trains an agent: `python train.py level=fill_pallet`."""

from factoriax.trainer.command.train import main

if __name__ == "__main__":
    main()
