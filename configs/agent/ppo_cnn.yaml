# Convolutions over the whole view, or over pixels.
torso: cnn
detail_radius: null
bearings: false
hidden: [128]
