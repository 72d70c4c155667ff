# A level that a function of your own makes: level._target_=my_module.my_level
