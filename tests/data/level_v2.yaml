# Every key that version 2 adds.
version: 2
name: sample
steps: 60

map: |
  M>F.P..
  .......
  .....~~
  .....~.

legend:
  M: {block: iron, ore: 100, machine: miner, facing: right}
  ">": {machine: conveyor_belt, facing: right}
  F: furnace
  P: pallet

scatter:
  - {block: coal, size: 2, ore: 20}
  - {machine: pallet, count: 2, buffer: {wire: 3}}
  - water
  - {player: true, facing: up, inventory: {arm: 1}}

recipes:
  - {output: iron_plate, inputs: {iron_ore: 1}, count: 2, ticks: 3, machine: furnace}

goal:
  in_order:
    - any: [{holds: coal, count: 2}, {placed: arm}]
    - all:
        - {produced: iron_plate, count: 4}
        - {rate: iron_plate, count: 3, ticks: 12}

achievements:
  - {id: dug, produced: iron_ore, count: 10}
  - {id: flowing, rate: iron_plate, ticks: 5, weight: 0.5}
  - {id: twice, in_order: [{mined: coal}, {mined: coal}]}
