# A new layout for each episode, and a goal of two parts.
version: 2
summary: Find the ores, and end up holding two iron plates and two copper ore.
steps: 100
stop_at_goal: true

map: |
  ......
  ......
  ......
  ......
  ......
  ......

scatter:
  - {block: iron, size: 2, ore: 20}
  - {block: coal, size: 2, ore: 20}
  - {block: copper, size: 2, ore: 20}
  - {block: water, count: 2}
  - {player: true}

recipes:
  - {output: iron_plate, inputs: {iron_ore: 1, coal: 1}, machine: furnace}

goal:
  all:
    - {holds: iron_plate, count: 2}
    - {holds: copper_ore, count: 2}

achievements:
  - {id: any_ore, any: [{mined: iron_ore}, {mined: coal}, {mined: copper_ore}]}
  - {id: first_plate, holds: iron_plate, hint: A plate takes one iron ore and one coal.}
  - {id: both, all: [{holds: iron_plate, count: 2}, {holds: copper_ore, count: 2}], weight: 3}
