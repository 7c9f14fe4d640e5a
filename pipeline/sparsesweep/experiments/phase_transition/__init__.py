"""When is x⁰ the unique solution of basis pursuit? (Donoho and Tanner)"""
