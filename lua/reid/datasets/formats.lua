-- How each dataset lies on disk.

---@class reid.Format
---@field name string
---@field word string what the names of its folders contain, in lower case
---@field original string its place under the original's ROOT_DIR
---@field splits {train: string, query: string, gallery: string} the folder of images, or the list, of each split
---@field listed boolean? whether the splits are lists
---@field example string an image's name
---@field signature string? a pattern that tells its images' names from those of formats with the same folders
---@field cameras integer
---@field last_id integer? ids run from 0 to this, and -1 marks junk; without it, any id is kept

local boxes = { train = "bounding_box_train", query = "query", gallery = "bounding_box_test" }

---@type reid.Format[]
return {
  {
    name = "market1501", word = "market", original = "market1501", splits = boxes,
    example = "0002_c1s1_000451_03.jpg", signature = "_c%ds%d", cameras = 6, last_id = 1501,
  },
  {
    name = "dukemtmc", word = "duke", original = "dukemtmc-reid/DukeMTMC-reID", splits = boxes,
    example = "0001_c2_f0046182.jpg", signature = "_c%d_f%d", cameras = 8,
  },
  {
    name = "veri", word = "veri", original = "veri",
    splits = { train = "image_train", query = "image_query", gallery = "image_test" },
    example = "0001_c001_00016450_0.jpg", cameras = 20, last_id = 776,
  },
  {
    name = "msmt17", word = "msmt", original = "msmt17/MSMT17_V2", listed = true,
    splits = { train = "list_train.txt", query = "list_query.txt", gallery = "list_gallery.txt" },
    example = "0000/0000_000_01_0303morning_0015_0.jpg", cameras = 15,
  },
  {
    name = "cuhk03", word = "cuhk03", original = "cuhk03-np/detected", splits = boxes,
    example = "0001_c1_1.png", signature = "_c%d_%d+%.%a+$", cameras = 2,
  },
}
