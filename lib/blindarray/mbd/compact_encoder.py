from blindarray.mbd.paper_encoder import PaperEncoder as CompactEncoder
