# Attention over every tile of the view. Its weights fit a map of any size.
torso: attention
attention: 8
detail_radius: null
bearings: false
