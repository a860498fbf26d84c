set_source_files_properties(network/attention_reference.cpp network/conv_reference.cpp network/tensors.cpp
  PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
