"""A language model's answers.

plan        which items or pairs to ask about
prompts     the words that the model gets
replies     turning what it says into a confidence, or into the reason why there is none
remote      a server that speaks OpenAI's chat API
address     which key that server gets, and how it is reached
cut_prompts noticing that it read only part of a prompt
local       a model that runs here
running     sending the requests, several at a time
answer_file the file so far, and the journal that makes a kill harmless
joining     that file's answers as one more judge's, for a fit
"""
