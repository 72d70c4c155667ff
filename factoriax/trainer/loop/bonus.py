from factoriax.trainer.loop.algorithm import Bonus as Bonus
