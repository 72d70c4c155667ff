defaults:
  - train
  - _self_
  - override level: mining

wrappers:
  sticky:
    _target_: own_wrapper.StickyActions
    chance: 0.1
  clipped:
    _target_: own_wrapper.ClippedRewards
