"""OLD."""

from factoriax.trainer.loop.transitions import inputs_and_masks as inputs_and_masks
