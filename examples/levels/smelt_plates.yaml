# Craft four iron plates from the iron and the coal on either side of a pond.
version: 1
summary: Mine iron ore and coal, and craft four iron plates.
steps: 150

map: |
  II...CC
  I..~..C
  ...~...
  ...@...

legend:
  I: {block: iron, ore: 20}
  C: {block: coal, ore: 20}

recipes: base

goal: {holds: iron_plate, count: 4}

achievements:
  - {id: mine_iron, mined: iron_ore}
  - {id: mine_coal, mined: coal}
  - {id: first_plate, holds: iron_plate, hint: A plate takes one iron ore and one coal.}
  - {id: four_plates, holds: iron_plate, count: 4, weight: 3}
