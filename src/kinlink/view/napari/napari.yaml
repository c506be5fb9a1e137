name: kinlink
display_name: kinlink
categories: [Measurement, IO]
contributions:
  commands:
    - id: kinlink.open
      title: Open tracks, matches or points
      python_name: kinlink.view.napari.files:reader_for
    - id: kinlink.save
      title: Save tracks
      python_name: kinlink.view.napari.files:save_layer
    - id: kinlink.track
      title: Track points or labels
      python_name: kinlink.view.napari.widget:TrackWidget
    - id: kinlink.review
      title: Review and correct tracks
      python_name: kinlink.view.napari.review:ReviewWidget
  readers:
    - command: kinlink.open
      filename_patterns: ["*.csv", "*.tsv", "*.csv.gz", "*.tsv.gz", "*.parquet", "*.xml", "*.xml.gz", "*.geff"]
      accepts_directories: true
  writers:
    - command: kinlink.save
      layer_types: [tracks]
      filename_extensions: [.csv, .tsv, .parquet, .xml, .geff, .tif]
  widgets:
    - command: kinlink.track
      display_name: Track
    - command: kinlink.review
      display_name: Review
