find_package(ZLIB REQUIRED)

coordinator_part(
  html
  SOURCES columns.cpp content.cpp document.cpp
  LIBRARIES fleetpeak_report nlohmann_json::nlohmann_json OpenSSL::Crypto ZLIB::ZLIB)
fleetpeak_embed(fleetpeak_html coordinator/html/page/report.html)
fleetpeak_embed(fleetpeak_html coordinator/html/page/runs.html)

# Makes `#include "<name>.inc"` these files of page/, end to end. So the scripts need no bundler.
function(embed_joined name)
  set(includes)
  foreach(file ${ARGN})
    fleetpeak_embed(fleetpeak_html coordinator/html/page/${file})
    string(APPEND includes "#include \"coordinator/html/page/${file}.inc\"\n")
  endforeach()
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "${includes}")
endfunction()
embed_joined(style base.css map.css charts.css print.css)
embed_joined(script data.js words.js dom.js charts.js filter.js findings.js map.js figures.js distribution.js
             network.js commands.js roofline.js card_charts.js card.js node.js main.js)
