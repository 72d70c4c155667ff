# A level of your own: level=file level.path=my_level.yaml
name: file
