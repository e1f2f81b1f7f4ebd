"""The web server around the Streamlit app: who gets in, and what is served beside the pages."""
