"""Input formats. A `Decoder` cuts bytes into frames, and a `Parser` makes records of them."""
