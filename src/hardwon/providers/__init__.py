"""The external models and programs that hardwon uses: chat models, their prompts, embedding models and a sandbox."""
