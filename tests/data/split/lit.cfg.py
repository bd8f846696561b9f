import lit.formats

config.name = "split"
config.suffixes = {".cpp"}
config.test_format = lit.formats.ShTest()
config.substitutions.append(("%cxx", "g++ " + lit_config.params.get("flags", "")))
